use trace::Time;

/// Shows the lab's progress, and can interrupt it.
pub trait Watcher {
    /// A step of unknown length has begun.
    fn step(&self, what: &str);
    fn playing(&self, elapsed: Time, total: Time);
    /// The lab asks many times a second. Once this is true, it clears up and returns [`crate::Error::Interrupted`].
    fn interrupted(&self) -> bool;
}
