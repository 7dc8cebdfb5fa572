//! What each reader makes of its format.

mod containers;
mod office;
mod pdf;
mod web;
mod word;
