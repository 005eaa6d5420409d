//! Kubernetes objects, from manifests or as `kubectl get -o yaml` or `-o json` lists them, and Compose's services.

mod budget;
mod compose;
mod container;
mod fields;
mod lifecycle;
mod object;
mod scaler;
mod workload;

pub(crate) use self::compose::is_compose;
use self::object::Object;
pub(crate) use self::object::{Manifests, is_object};
pub(crate) use self::workload::Application;
use crate::config::Settings;
use crate::config::document::Document;
use crate::evidence::Evidence;
use crate::{Error, Fate, pattern};

/// `loose` are the settings given beside the manifests. `rest` gets what belongs to no application.
pub(crate) fn applications(
    manifests: &Manifests,
    loose: &Settings,
    profile: Option<&str>,
    rest: &mut Evidence,
) -> Result<Vec<Application>, Error> {
    let mut applications: Vec<(&Object, Application)> = Vec::new();
    for object in manifests.workloads() {
        let mut new = workload::read(object, manifests, loose, profile)?;
        for budget in manifests.of_kind("PodDisruptionBudget").filter(|budget| budget::covers(budget, object)) {
            budget::read(budget, &mut new.evidence);
            new.evidence.account.take(budget);
        }
        // A second workload of the same name is a patch, as Kustomize has them.
        match applications.iter_mut().find(|(other, _)| other.name == object.name && other.shares_namespace(object)) {
            Some((_, old)) => old.merge(new),
            None => applications.push((object, new)),
        }
    }
    for budget in manifests.of_kind("PodDisruptionBudget") {
        let how = "it selects the pods of no workload here; if it covers the consumer's, a drain is slower";
        rest.account.enter(budget, Fate::NotModelled(how.into()));
    }
    // KEDA makes an HPA of its own, which says less than the ScaledObject does.
    let mut scaled: Vec<&Object> = Vec::new();
    for scaler in manifests.of_kind("ScaledObject").chain(manifests.of_kind("HorizontalPodAutoscaler")) {
        let target = scaler.target.as_str();
        let index =
            applications.iter().position(|(object, _)| object.name == target && object.shares_namespace(scaler));
        let (_, application) = match index {
            Some(index) => &mut applications[index],
            None => applications.push_mut((scaler, Application::new(scaler::target(scaler)))),
        };
        if !scaled.iter().any(|other| other.target == target && other.shares_namespace(scaler)) {
            scaled.push(scaler);
            let evidence = scaler::read(scaler);
            application.scaler = evidence.account.clone();
            application.merge(Application::new(evidence));
        } else if scaler.name.starts_with("keda-hpa-") {
            application.evidence.account.no_effect(scaler, "KEDA makes it from the ScaledObject");
        } else {
            application
                .evidence
                .account
                .not_modelled(scaler, "two autoscalers on one workload work against each other");
        }
    }
    let (servers, mut applications): (Vec<_>, Vec<_>) =
        applications.into_iter().map(|(_, one)| one).partition(|one| one.is_server);
    servers.into_iter().for_each(|server| server.set_aside("its workload is a server, and no consumer", rest));
    applications.extend(compose::applications(manifests, loose, profile, rest));
    Ok(applications)
}

/// With no workload to say how ConfigMaps are used, each is read both as variables and as files.
pub(crate) fn loose_documents(manifests: &Manifests, rest: &mut Evidence) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for map in manifests.of_kind("ConfigMap") {
        if manifests.workloads().next().is_none() {
            documents.push(Document {
                name: map.name.clone(),
                verbatim: false,
                entries: container::variables(map, "", rest),
            });
            documents.extend(container::files(map, rest)?);
        }
        let is_kafkas = |text: &str| pattern!(r"(?i)kafka|group.?id|max.?poll").is_match(text);
        let fate = match container::data(map).any(|(key, _, text)| is_kafkas(key) || is_kafkas(text)) {
            true => Fate::NotModelled(
                "no container refers to it; if the application loads it, give it without the workload".into(),
            ),
            false => Fate::NoEffect("the consumer's container does not refer to it".into()),
        };
        rest.account.enter(map, fate);
    }
    documents.retain(|document| !document.entries.is_empty());
    Ok(documents)
}
