//! Tests of a network's promises, on each back end that the build has.

mod caches;
mod derivatives;
mod weights;
