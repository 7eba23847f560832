mod fleet;
mod resuming;
mod solving;
mod states;
