mod properties;
mod sequences;
mod simulator;
