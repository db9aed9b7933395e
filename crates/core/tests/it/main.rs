//! What `decide` makes of each thing that can happen to a run.
#![cfg(test)]

mod audit;
mod bounds;
mod gates;
mod landing;
mod money;
mod people;
mod results;
mod review;
mod story;
mod subtasks;
