mod properties;
mod sequences;
pub mod simulator;
