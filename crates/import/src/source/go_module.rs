//! `go.mod`, which names the client and has sarama's release.

use scenario::Client;
use trace::Version;

use super::program::go_client;
use crate::evidence::{Evidence, Key, Trust};
use crate::{Fate, Origin, pattern};

/// The name under which the account has sarama's release.
pub(crate) const SARAMA: &str = "sarama";

/// `None` if the text is no `go.mod`.
pub(crate) fn read(text: &str, file: &Origin) -> Option<Evidence> {
    pattern!(r"(?ms)^module \S+\s*$.*^(?:go \d|require )").find(text)?;
    let (mut evidence, mut clients) = (Evidence::default(), Vec::new());
    for (line, number) in text.lines().zip(1..) {
        let requirement = pattern!(r"^\s*(?:require\s+|replace\s+)?(\S+)\s+(?:v(\d{1,3})\.(\d{1,3})\.|=>)");
        let Some(found) = requirement.captures(line) else { continue };
        let (Some(client), origin) = (go_client(&found[1]), file.at(number)) else { continue };
        let name = client.to_string();
        if line.contains("=>") {
            evidence.account.not_modelled(&(&origin, "replace"), "a replaced module may behave otherwise");
        } else if line.contains("// indirect") {
            evidence.account.no_effect(&(&origin, name.as_str()), "only another module needs it");
        } else {
            evidence.account.enter(&(&origin, name.as_str()), Fate::Taken);
            let release = || Some(Version(found.get(2)?.as_str().parse().ok()?, found.get(3)?.as_str().parse().ok()?));
            if let Some(release) = release().filter(|_| client == Client::Sarama) {
                take_sarama(release, &origin, &mut evidence);
            }
            clients.push((name, origin));
        }
    }
    clients.dedup_by(|one, other| one.0 == other.0);
    match &clients[..] {
        [] => evidence.warn(file, "this module requires no Kafka client that is modelled"),
        [(client, origin)] => evidence.set(Key::Client, client.as_str(), origin, Trust::Guess).remark("by its module"),
        [_, (_, origin), ..] => {
            evidence
                .warn(origin, "this module has several Kafka clients; the consumer's source or --client says which");
        }
    }
    Some(evidence)
}

fn take_sarama(release: Version, origin: &Origin, evidence: &mut Evidence) {
    let played = release.clamp(Version::SARAMA_OLDEST, Version::SARAMA_NEWEST);
    if played != release {
        evidence.warn(origin, format!("sarama {release} is not modelled, so {played} stands in"));
    }
    evidence.set(Key::Pool("client_version"), played.to_string(), origin, Trust::File);
    evidence.account.take_as(&(origin, SARAMA), Key::Pool("client_version"));
}
