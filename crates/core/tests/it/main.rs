//! What `decide` makes of each thing that can happen to a run.
#![cfg(test)]

mod agents;
mod audit;
mod base;
mod bounds;
mod gates;
mod landing;
mod line;
mod money;
mod people;
mod results;
mod review;
mod skip;
mod story;
mod subtasks;
