//! Karmada's objects as small views, Moorline's settings, and every decision as a pure function.
//!
//! Nothing here touches a client or a clock. A decision takes a [`World`] and the time, and returns the next write
//! with its reason. The webhook, the controller and the command line all ask the same functions.

pub mod admission;
pub mod crds;
pub mod decision;
pub mod lifecycle;
pub mod names;
pub mod objects;
pub mod placement;
pub mod preview;
pub mod records;
pub mod release;
pub mod settings;
pub mod text;
pub mod uninstall;
pub mod world;

pub use decision::{Decision, Task, decide};
pub use objects::Key;
pub use world::World;
