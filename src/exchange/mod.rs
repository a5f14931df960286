//! Agents in other programs' formats: out as ONNX and safetensors, in from Stable-Baselines3.
//! The main types are [`Export`] and [`Sb3Model`].

mod embedded;
mod export;
mod onnx;
mod onnx_messages;
mod pickle;
mod sb3;
mod state_dict;
mod weights;

pub use embedded::{EmbeddedAgent, Inference};
pub use export::Export;
pub use sb3::Sb3Model;

#[cfg(test)]
mod tests;
