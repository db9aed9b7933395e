//! Retake from end to end, through the real `retake` program. Only the agents are scripted.
#![cfg(test)]

mod harness;

mod services;
