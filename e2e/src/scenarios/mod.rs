//! Every scenario, and the order in which they share the bed.

mod control;

use crate::bed::fleet::Layout;
use crate::harness::fixtures::{BACKUP, JOINER, M1, M2, PRIMARY, custom_crd};
use crate::harness::{Phase, Step, Suite};

/// The primary fails and recovers, and then the backup does.
const OUTAGES: [Step; 4] = [Step::Fail(PRIMARY), Step::Recover(PRIMARY), Step::Fail(BACKUP), Step::Recover(BACKUP)];

pub fn suite() -> Suite {
    let layout = Layout {
        joined: vec![M1, M2, PRIMARY, BACKUP],
        spare: vec![JOINER],
        crds: ["Gadget", "Widget", "Gizmo", "Doodad"].map(custom_crd).into(),
        qps: Some(200),
    };
    Suite { layout, phases: vec![Phase::stock(control::rounds())] }
}
