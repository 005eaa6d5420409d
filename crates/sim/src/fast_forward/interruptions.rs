//! What has to be played again before a member meets an input or takes a step. No match here has a catch-all arm, so a
//! new input or step does not compile until it is listed. When in doubt, list it as [`Interrupts::Everything`].

use protocol::client::{Output, PassKind};

use crate::member::{Input, Member, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupts {
    Nothing,
    /// The client is about to act on its membership, so its heartbeat timer has to be up to date.
    Heartbeats,
    /// It is about to commit, so its positions have to be up to date.
    Positions,
    /// The way in which the member reads changes.
    Polls,
    /// Its partitions or its costs change, so what was measured of its polls holds no more either.
    PollsAndPlans,
    /// Its heartbeats may stop too, and then its session ends.
    Everything,
}

impl Interrupts {
    pub fn of_input(input: &Input) -> Self {
        match input {
            Input::Start | Input::Timer | Input::Response(..) | Input::TopicGrew => Self::Nothing,
            Input::Subscribe(_) | Input::Stop | Input::Block(_) => Self::Polls,
            Input::DownstreamBegins(_) | Input::DownstreamEnds(_) => Self::PollsAndPlans,
            Input::Kill(_) | Input::Pause(_) | Input::Disconnect(_) => Self::Everything,
        }
    }

    #[inline]
    pub fn of_step(step: Step, member: &Member) -> Self {
        match step {
            Step::Exit(_) => Self::Everything,
            Step::ClientTimeout | Step::Close => Self::Heartbeats,
            Step::Poll(PassKind::First) if member.application.next_subscription.is_some() => Self::Heartbeats,
            Step::BeginCallback { has_partitions: true } => Self::Polls,
            Step::SendCommit => Self::Positions,
            Step::CarryOutOutput => {
                member.consumer.client.peek_output().map_or(Self::Nothing, |output| Self::of_output(output, member))
            }
            Step::HandlersFinish
            | Step::ReadResponse
            | Step::NoticeClient
            | Step::Poll(_)
            | Step::Polled
            | Step::TakeRecords
            | Step::EndPass
            | Step::BeginCallback { has_partitions: false }
            | Step::ContinueCallback
            | Step::ContinueLoop => Self::Nothing,
        }
    }

    fn of_output(output: &Output, member: &Member) -> Self {
        match output {
            Output::Assign(partitions) if member.consumer.fetcher.has_exactly(partitions) => Self::Nothing,
            Output::Assign(_) => Self::PollsAndPlans,
            // A join on a shared connection waits for the fetch in flight, and the next fetch for it.
            Output::Send { .. } if member.consumer.client.holds_up_fetches() => Self::Polls,
            Output::CommitFailed(_) if member.survives_failed_commits() => Self::Nothing,
            Output::Withhold(_) | Output::CommitFailed(_) | Output::Error(_) | Output::Fatal(_) => Self::Polls,
            Output::Send { .. } | Output::Commit(_) | Output::Offsets(_) | Output::Closed | Output::Trace(_) => {
                Self::Nothing
            }
        }
    }
}
