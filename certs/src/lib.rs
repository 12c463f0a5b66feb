//! The webhook's CA and serving certificate: what to issue, and when. Storing and serving them is the webhook's job.
//!
//! A CA is replaced in three steps, so that no call fails: the next one is trusted, then it signs, and the old one is
//! dropped when it has expired.

mod inspect;
mod issue;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

pub use inspect::{Certificate, certificates};

#[derive(Debug, thiserror::Error)]
#[error("cannot issue a certificate: {0}")]
pub struct Error(#[from] rcgen::Error);

#[derive(Clone, Copy, Debug)]
pub struct Lifetimes {
    pub ca: SignedDuration,
    pub serving: SignedDuration,
}

/// The Secret's contents, in PEM.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Material {
    /// Every CA that must be trusted.
    pub bundle: String,
    pub ca_key: String,
    /// The key of a CA that is in the bundle and does not sign yet.
    pub next_ca_key: String,
    pub certificate: String,
    pub key: String,
}

impl Material {
    fn fields(&mut self) -> [(&'static str, &mut String); 5] {
        let Self { bundle, ca_key, next_ca_key, certificate, key } = self;
        [
            ("ca.crt", bundle),
            ("ca.key", ca_key),
            ("next-ca.key", next_ca_key),
            ("tls.crt", certificate),
            ("tls.key", key),
        ]
    }

    /// `file` gives the text of a Secret's key or a mounted file, if there is one.
    pub fn read(file: impl Fn(&str) -> Option<String>) -> Self {
        let mut material = Self::default();
        material.fields().into_iter().for_each(|(name, field)| *field = file(name).unwrap_or_default());
        material
    }

    pub fn files(mut self) -> BTreeMap<&'static str, String> {
        self.fields()
            .into_iter()
            .map(|(name, field)| (name, std::mem::take(field)))
            .filter(|(_, pem)| !pem.is_empty())
            .collect()
    }

    pub fn serving(&self) -> Option<Certificate> {
        certificates(&self.certificate).into_iter().next()
    }

    /// The CA in the bundle that this key belongs to, while it is valid.
    fn ca(&self, key: &str, now: Timestamp) -> Option<Certificate> {
        certificates(&self.bundle).into_iter().find(|ca| ca.belongs_to(key) && now < ca.expires)
    }
}

#[derive(Debug)]
pub enum Step {
    Store(Material),
    /// Nothing is due before this time.
    Wait(Timestamp),
}

/// What the Secret needs next, to serve `host`. `trusted` says whether the API server has been given its bundle.
/// Anything missing or damaged is issued anew, so an empty [`Material`] stands for a first start.
pub fn next(stored: &Material, host: &str, lifetimes: Lifetimes, trusted: bool, now: Timestamp) -> Result<Step, Error> {
    let mut material = stored.clone();
    let valid = certificates(&stored.bundle).into_iter().filter(|ca| now < ca.expires);
    material.bundle = valid.map(|ca| ca.pem).collect();

    let (signer, upcoming) = (material.ca(&material.ca_key, now), material.ca(&material.next_ca_key, now));
    // Time for every API server to have loaded the bundle, and well within the last third of the old CA's life.
    let takes_over = |ca: &Certificate| ca.issued + (ca.lifetime() / 10).min(SignedDuration::from_hours(1));
    let signer = match (signer, upcoming.clone()) {
        (Some(signer), Some(upcoming)) if !trusted || now < takes_over(&upcoming) => signer,
        (_, Some(upcoming)) => {
            material.ca_key = std::mem::take(&mut material.next_ca_key);
            upcoming
        }
        (Some(signer), None) if now < signer.renewal() => signer,
        (signer, None) => {
            let (pem, key) = issue::ca(now, lifetimes.ca)?;
            material.bundle.push_str(&pem);
            *(if signer.is_some() { &mut material.next_ca_key } else { &mut material.ca_key }) = key;
            return next(&material, host, lifetimes, false, now).map(|step| match step {
                Step::Wait(_) => Step::Store(material),
                store => store,
            });
        }
    };

    let serving = material.serving();
    let fit = serving.as_ref().filter(|it| {
        it.belongs_to(&material.key)
            && it.issuer == signer.subject
            && it.hosts.iter().any(|name| name == host)
            && now < it.renewal()
    });
    let Some(fit) = fit else {
        // Keeping the other names stops replicas with different addresses from undoing each other's work.
        let mut hosts = serving.map(|it| it.hosts).unwrap_or_default();
        hosts.retain(|name| name != host);
        hosts.push(host.into());
        (material.certificate, material.key) =
            issue::serving(&signer, &material.ca_key, hosts, now, lifetimes.serving)?;
        return Ok(Step::Store(material));
    };
    if material != *stored {
        return Ok(Step::Store(material));
    }
    let expiries = certificates(&material.bundle).into_iter().map(|ca| ca.expires);
    let rotation = upcoming.map_or(signer.renewal(), |upcoming| takes_over(&upcoming));
    Ok(Step::Wait(expiries.chain([rotation]).fold(fit.renewal(), Timestamp::min)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "moorline.karmada-system.svc";
    const LIFETIMES: Lifetimes =
        Lifetimes { ca: SignedDuration::from_hours(900), serving: SignedDuration::from_hours(90) };

    fn hour(n: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + n * 3600).unwrap()
    }

    fn settled(mut material: Material, host: &str, trusted: bool, now: Timestamp) -> (Material, Timestamp) {
        for _ in 0..3 {
            match next(&material, host, LIFETIMES, trusted, now).unwrap() {
                Step::Store(new) => material = new,
                Step::Wait(until) => return (material, until),
            }
        }
        panic!("it keeps writing");
    }

    fn trusts(bundle: &str, material: &Material, now: Timestamp) -> bool {
        let serving = material.serving().unwrap();
        now < serving.expires && certificates(bundle).iter().any(|ca| ca.subject == serving.issuer && now < ca.expires)
    }

    #[test]
    fn the_serving_certificate_is_renewed_with_a_third_of_its_life_left() {
        let (first, until) = settled(Material::default(), HOST, false, hour(0));
        assert_eq!(until, hour(60));
        let (second, _) = settled(first.clone(), HOST, true, hour(60));
        assert_ne!(second.certificate, first.certificate);
        assert_eq!(second.bundle, first.bundle);
    }

    #[test]
    fn through_several_cas_each_state_works_with_the_one_before() {
        let (mut before, mut now) = settled(Material::default(), HOST, false, hour(0));
        let mut signers = std::collections::BTreeSet::new();
        while now < hour(2500) {
            let (after, until) = settled(before.clone(), HOST, true, now);
            assert!(trusts(&before.bundle, &after, now), "served before it was trusted, at {now}");
            assert!(trusts(&after.bundle, &before, now), "a replica that lags is not trusted, at {now}");
            assert!(certificates(&after.bundle).len() <= 2);
            signers.insert(after.ca_key.clone());
            (before, now) = (after, until);
        }
        assert_eq!(signers.len(), 5);
    }

    #[test]
    fn the_next_ca_does_not_sign_until_it_is_trusted() {
        let (first, _) = settled(Material::default(), HOST, false, hour(0));
        let (second, _) = settled(first.clone(), HOST, true, hour(600));
        assert_eq!(settled(second.clone(), HOST, false, hour(650)).0.ca_key, first.ca_key);
        assert_eq!(settled(second.clone(), HOST, true, hour(650)).0.ca_key, second.next_ca_key);
    }

    #[test]
    fn damaged_or_expired_material_is_replaced() {
        let (good, _) = settled(Material::default(), HOST, false, hour(0));
        for field in good.clone().files().into_keys() {
            let damaged =
                Material::read(
                    |name| if name == field { Some("junk".into()) } else { good.clone().files().remove(name) },
                );
            let (mended, _) = settled(damaged, HOST, true, hour(1));
            assert!(trusts(&mended.bundle, &mended, hour(1)), "{field}");
            assert!(mended.serving().unwrap().belongs_to(&mended.key), "{field}");
        }
        let (renewed, _) = settled(good, HOST, true, hour(5000));
        assert!(trusts(&renewed.bundle, &renewed, hour(5000)));
    }

    #[test]
    fn another_host_is_added_to_the_names() {
        let (first, _) = settled(Material::default(), HOST, false, hour(0));
        let (second, _) = settled(first, "127.0.0.1", true, hour(1));
        assert_eq!(second.serving().unwrap().hosts, [HOST, "127.0.0.1"]);
    }
}
