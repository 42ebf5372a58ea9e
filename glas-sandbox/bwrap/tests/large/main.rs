//! A small project of each ecosystem passes its tests in the built-in sandbox, with the real tools.
#![cfg(test)]

mod c;
mod conda;
mod go;
mod java;
mod kernel;
mod node;
mod project;
mod python;
mod rust;
mod version_managers;
