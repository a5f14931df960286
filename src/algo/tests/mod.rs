mod action_values;
mod edges;
mod gradients;
mod memories;
mod populations;
mod probes;
mod pytorch;
mod scripted;
