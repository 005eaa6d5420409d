//! The fate of a manifest's field that no reader took: not modelled, unless a row here says why it has no effect.

use std::sync::LazyLock;

use crate::account::Table;

/// The patterns see a field's path without its indices.
pub(super) static FIELDS: LazyLock<Table> = LazyLock::new(|| {
    let not_modelled = [
        (
            r"\.livenessProbe$|\.healthcheck$",
            "if it fails for a stuck or slowly starting consumer, that is restarted; see `liveness`",
        ),
        (
            r"\.(initContainers|postStart|readinessGates)$",
            "it can delay each start; see `schedule_time` and --startup-time",
        ),
        (r"\.(secretRef|env_file)$", "variables from there may replace any setting"),
        (
            r"\.(affinity|topologySpreadConstraints)$",
            "it can keep new pods waiting, and decides how many a node's loss takes",
        ),
        (r"\.stop_grace_period$", "a process that takes longer to stop is killed, with no commit and no leave"),
        (r"\.fallback$", "it sets the replicas while KEDA cannot read the lag"),
        (
            r"\.(partitionLimitation|limitToPartitionsWithLag|excludePersistentLag)$",
            "KEDA may ask for fewer pods than are played",
        ),
        (r"\.(tolerance|selectPolicy)$", "the real autoscaler may act later, or by smaller steps"),
    ];
    let no_effect = [
        (
            r"^(apiVersion|kind|status|metadata\.\w+|spec\.(selector|serviceName|scaleTargetRef\.(name|kind|apiVersion)))$
            | template\.metadata\.(name|labels|creationTimestamp)$ | \.(name|container_name|labels)$
            | \.annotations\.(\S*kubernetes\.io|prometheus\.io|checksum)/",
            "it names or describes an object",
        ),
        (
            r"\.(resources|image|imagePullPolicy|imagePullSecrets|build|mem_limit|cpus|nodeSelector|priorityClassName)$",
            "it shows only in the times that you measure",
        ),
        (
            r"\.(ports|expose|networks|depends_on|links|hostname|dns(Policy|Config)|hostAliases|securityContext|serviceAccount(Name)?
            |automountServiceAccountToken|enableServiceLinks|volumes|volumeMounts|volumeClaimTemplates|workingDir|schedulerName
            |terminationMessage(Path|Policy)|restartPolicy|revisionHistoryLimit|progressDeadlineSeconds|logging)$",
            "it changes neither when a consumer starts and stops nor how many there are",
        ),
        (
            r"Probe\.(httpGet|tcpSocket|exec|grpc|timeoutSeconds|failureThreshold)$",
            "a probe is taken to pass once the application is up, and from then on",
        ),
        (
            r"\.triggers\.(authenticationRef|metadata\.(bootstrapServers\w*|sasl\w*|tls|unsafeSsl|version|awsRegion))$",
            "it says how KEDA connects",
        ),
    ];
    Table::new(&not_modelled, &no_effect)
});
