//! A response that holds whole turns is in memory until its client has read it.

use std::sync::LazyLock;
use std::time::Duration;

use crate::fairness::Pool;

/// A smaller response fits into the kernel's buffers.
pub const LARGE_PAGE_BYTES: usize = 256 << 10;

pub static LARGE_PAGES: LazyLock<Pool> =
    LazyLock::new(|| Pool::with_caller_limit("history pages", 64, 4, Duration::from_secs(15)));
