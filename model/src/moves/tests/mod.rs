mod application;
mod edits;
mod eligibility;
mod guarded;
mod progress;
mod readiness;
mod recovery;
mod start;
