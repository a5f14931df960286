mod action_values;
mod edges;
pub mod gradients;
mod memories;
mod populations;
mod probes;
mod pytorch;
mod scripted;
