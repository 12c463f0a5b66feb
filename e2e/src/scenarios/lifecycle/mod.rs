//! The rest of a policy's life: its first dispatch, the workloads that it stops selecting, and the guard rails.

pub mod dispatch;
pub mod guards;
pub mod pauses;
pub mod unmatch;
