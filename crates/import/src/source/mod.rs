//! Source files. Of Java and Kotlin, Spring's `@KafkaListener` and error handler are read, where they are literals or
//! placeholders, and whatever else sets up a consumer is reported. Go and Python are each a [`Program`].

mod code;
pub(crate) mod go_module;
mod handler;
mod listener;
mod program;

use std::rc::Rc;

pub(crate) use self::code::Code;
pub(crate) use self::handler::read as read_error_handler;
pub(crate) use self::listener::read as read_listeners;
pub(crate) use self::program::{Program, read as read_programs};
use crate::config::leftover;
use crate::evidence::Evidence;
use crate::{Fate, pattern};

const IN_CODE: &str = "it is set in code, which wins over the settings files; give the client's log, or set it here";

pub(crate) fn is_source(name: &str, text: &str) -> bool {
    pattern!(r"(?i)\.(?:java|kt)$").is_match(name) || pattern!(r"(?m)^\s*@KafkaListener\(").is_match(text)
}

/// Enters all that may set up a consumer. The readers mark what they understand of it.
pub(crate) fn enter(sources: &[Rc<Code>], evidence: &mut Evidence) {
    let signs = pattern!(
        r#"(?x) \bConsumerConfig\.[A-Z_]+ | \b[A-Z_]+_CONFIG\b
        | "(?:group|session|heartbeat|max\.poll|enable\.auto|auto|partition|fetch|isolation)\.[a-z.]+"
        | @(?:KafkaListener|RetryableTopic|Retryable|StreamListener|Incoming|Blocking|Async|Transactional|Profile|Conditional\w*)\b
        | \b(?:\w*(?:ErrorHandler|BackOff\w*|ConsumerFactory|Listener\w*Container\w*|KafkaConsumer|ReceiverOptions))\s*(?:<[^()\n]*>)?\s*\(
        | (?:(?i:factory|container|handler|backoff|properties|props)\w*(?:\(\))?|\n)\s*\.(?:set|add)[A-Z]\w+
        | \.(?:set|add)\w*(?:Retry|BackOff|Ack|Concurrency|BatchListener|Poll|Commit|Seek|Rebalance|Startup)\w*
        | (?i:factory|containerProperties)\.\w+\s*=[^=]"#
    );
    for code in sources {
        for found in signs.find_iter(&code.text) {
            let name = pattern!(r"^[@\w.]*\w").find(found.as_str().trim_start_matches(['"', '\n', ' ', '\t']));
            let member =
                pattern!(r"\.(\w+)\s*(?:=.)?$").captures(found.as_str()).filter(|_| !found.as_str().contains("_"));
            let Some(name) = member.and_then(|member| member.get(1)).or(name).map(|name| name.as_str()) else {
                continue;
            };
            // A method's declaration is not a call of a constructor.
            if found.as_str().ends_with('(') && name.starts_with(char::is_lowercase) {
                continue;
            }
            let origin = code.origin(found.end() - 1);
            let fate = match leftover::fate(name.trim_start_matches("ConsumerConfig.").trim_end_matches("_CONFIG")) {
                Fate::NotModelled(_) => Fate::NotModelled(IN_CODE.into()),
                harmless => harmless,
            };
            evidence.account.enter(&(&origin, name), fate);
            if pattern!(r"^\w+(?:ConsumerFactory|ContainerFactory)$").is_match(name)
                && name.starts_with(char::is_uppercase)
            {
                let text = format!(
                    "the application makes its own {name}: Boot's settings reach it only if the code passes them on"
                );
                evidence.warn(&origin, text);
            }
        }
    }
}
