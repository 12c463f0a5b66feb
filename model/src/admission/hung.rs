//! Takes a webhook that hangs out of the way. Otherwise every write that it is called for waits out a timeout.

use serde_json::{Value, json};

/// The name of a `matchCondition` that is never true.
const TAKEN_OUT: &str = "the-webhook-hangs";

/// The hooks of this configuration, such that those which fail open are not called, and the others give up soon. `None`
/// if they are so already. A replica that is alive takes this for an edit, and puts its own hooks back.
pub fn taken_out(configuration: &Value) -> Option<Value> {
    let mut hooks = configuration["webhooks"].as_array()?.clone();
    for hook in &mut hooks {
        if hook["failurePolicy"] == "Ignore" {
            hook["matchConditions"] = json!([{"name": TAKEN_OUT, "expression": "false"}]);
        } else {
            hook["timeoutSeconds"] = json!(1);
        }
    }
    Some(Value::from(hooks)).filter(|hooks| *hooks != configuration["webhooks"])
}
