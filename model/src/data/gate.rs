//! A copy that is left behind stays as it is, and stops running where that costs no data.

use crate::objects::{Binding, Storage, Terms};

/// `has_departed` says that the cluster is being unjoined. Karmada 1.13 leaves such a one in the binding.
pub(crate) fn terms(binding: &Binding, cluster: &str, has_departed: bool) -> Terms {
    let Some(copy) = binding.data().copies.get(cluster) else { return Terms::default() };
    if binding.is_wanted_in(cluster) && !has_departed {
        Terms { at_least: copy.shrunk.then_some(copy.replicas), ..Terms::default() }
    } else if copy.storage == Storage::ClaimsWhenDeleted {
        Terms { at_most: Some(0), ..Terms::WITHHOLD }
    } else {
        Terms { withholds: copy.storage.goes_with_the_copy() && !copy.scaled_away, ..Terms::default() }
    }
}
