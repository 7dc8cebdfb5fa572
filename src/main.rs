//! The stock server.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc returns freed memory only while it is in use, so an idle server would keep its peak.
fn return_freed_memory() {
    loop {
        std::thread::sleep(std::time::Duration::from_secs(5));
        mimalloc::collect(true);
    }
}

fn main() -> std::process::ExitCode {
    turnwire::run_worker_if_asked();
    std::thread::spawn(return_freed_memory);
    turnwire::App::new().main()
}
