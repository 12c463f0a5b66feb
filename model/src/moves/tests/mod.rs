mod application;
mod asked;
mod edits;
mod guarded;
mod progress;
mod readiness;
mod recovery;
mod start;
