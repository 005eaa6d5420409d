use trace::Time;

/// One firing of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub at: Time,
    /// An index into [`Scenario::events`](crate::Scenario::events).
    pub event: usize,
    /// The length given by `for`. Without one, the action lasts to the end.
    pub lasting: Option<Time>,
    /// The draw by which [`Target::Random`](crate::Target::Random) picks.
    pub chance: u32,
}

impl Occurrence {
    pub fn until(&self) -> Option<Time> {
        self.lasting.map(|lasting| self.at + lasting)
    }
}
