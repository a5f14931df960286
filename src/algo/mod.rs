//! Learning algorithms, one file each, beside the mathematics that they share.

pub mod paac;
pub mod policy;
mod returns;

#[cfg(test)]
mod tests;
