//! KEDA's Kafka scaler. KEDA itself moves only to and from zero, and feeds the lag to an HPA for the rest.

use rand::RngExt;
use scenario::{Autoscale, Trigger};
use trace::{Stream, Time};

use crate::effect::{Due, Effect};
use crate::hpa::{Hpa, Metric, SYNC_PERIOD};

#[derive(Debug)]
pub(crate) struct Autoscaler {
    spec: Autoscale,
    triggers: Vec<Trigger>,
    hpa: Hpa,
    last_active: Option<Time>,
    /// Whether the HPA, and whether KEDA, is waiting for the lag.
    hpa_asked: bool,
    keda_asked: bool,
}

impl Autoscaler {
    pub fn new(spec: &Autoscale) -> Self {
        Self {
            spec: spec.clone(),
            triggers: spec.effective_triggers(),
            hpa: Hpa::new(spec),
            last_active: None,
            hpa_asked: false,
            keda_asked: false,
        }
    }

    pub fn start(&mut self, replicas: u32, stable: bool, stream: &mut Stream, out: &mut Vec<Effect>) {
        self.hpa.start(replicas);
        self.last_active = stable.then_some(Time::ZERO);
        for due in [Due::HpaSync, Due::KedaPoll] {
            out.push(due.at(Time(stream.random_range(1..=self.period(due).0))));
        }
    }

    pub fn handle_timeout(&mut self, now: Time, due: Due, out: &mut Vec<Effect>) {
        self.hpa_asked |= due == Due::HpaSync;
        self.keda_asked |= due == Due::KedaPoll;
        out.extend([due.at(now + self.period(due)), Effect::ReadLag]);
    }

    /// The new desired count.
    pub fn observe_lag(&mut self, now: Time, lags: &[(i64, u32)], mut replicas: u32, pods: u32) -> u32 {
        if std::mem::take(&mut self.hpa_asked) {
            let metrics: Vec<_> =
                self.triggers.iter().zip(lags).map(|(trigger, &lag)| self.metric(trigger, lag)).collect();
            replicas = self.hpa.sync(now, &metrics, replicas, pods);
        }
        if std::mem::take(&mut self.keda_asked) {
            let active = self.triggers.iter().zip(lags).any(|(trigger, &(lag, _))| lag > trigger.activation_lag);
            replicas = self.poll(now, active, replicas);
        }
        replicas
    }

    fn period(&self, due: Due) -> Time {
        if due == Due::HpaSync { SYNC_PERIOD } else { self.spec.polling_interval }
    }

    /// KEDA caps the lag by the partitions. Its test rounds down, so a lag just over the cap asks for one more pod.
    fn metric(&self, trigger: &Trigger, (lag, partitions): (i64, u32)) -> Metric {
        let (lag, target, partitions) = (lag.max(0) as u64, trigger.lag_threshold.max(1) as u64, u64::from(partitions));
        let is_capped = !self.spec.allow_idle_consumers && lag / target > partitions;
        Metric { value: if is_capped { partitions * target } else { lag }, target }
    }

    fn poll(&mut self, now: Time, active: bool, replicas: u32) -> u32 {
        if active {
            self.last_active = Some(now);
            return if replicas == 0 { self.spec.min.max(1) } else { replicas };
        }
        let cooled_down = self.last_active.is_none_or(|at| at + self.spec.cooldown < now);
        match self.spec.idle.or((self.spec.min == 0).then_some(0)) {
            Some(idle) if cooled_down => idle,
            Some(_) => replicas,
            None => replicas.max(self.spec.min),
        }
    }
}
