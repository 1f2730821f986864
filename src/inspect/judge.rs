//! Decides from a few samples whether a task waits for input. Pure.
//!
//! A reader is `waiting` only if the tree does nothing else: it has no port, no timer and no thread
//! at work, and it prints nothing. A mistake the other way costs a timeout; this one would have an
//! agent type into a program that asked for nothing.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::prompt::LastLine;
use crate::process::{Reading, Sample, Writes};

/// How many samples in a row must agree.
const WINDOW: usize = 3;
/// How long nothing must have been printed or written. It spans the frames of a spinner.
pub const CALM: Duration = Duration::from_millis(300);
/// Enough where the last line is a prompt, and the reader shows no sign of other work.
pub const BRIEF_CALM: Duration = Duration::from_millis(35);
/// The same for a line editor, which often has threads and timers of its own.
const EDITOR_CALM: Duration = Duration::from_millis(150);
/// A reader that wakes sooner than this may wake to draw, as `top` does after 3 s. A longer timeout
/// is taken for a deadline, such as the 4 s after which vim writes its swap file.
const LONGEST_REFRESH: Duration = Duration::from_millis(3500);
/// A tree is at work if it uses more than one processor divided by this.
pub const IDLE_SHARE: u32 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[ts(optional_fields)]
pub struct InputState {
    pub state: Attention,
    pub evidence: Evidence,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum Attention {
    Waiting,
    Accepting,
    No,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Kernel,
    Guess,
}

impl InputState {
    /// The state of a task that can be given no input.
    pub fn closed() -> Self {
        let evidence = if cfg!(target_os = "linux") { Evidence::Kernel } else { Evidence::Guess };
        Self { state: Attention::No, evidence, prompt: None, hidden: None }
    }
}

/// A sample, with what the task's output showed at the time.
#[derive(Clone, Debug)]
pub struct Observation {
    /// On any clock that counts awake time.
    pub at: Duration,
    pub sample: Sample,
    /// Since the last output.
    pub quiet: Duration,
}

#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub input: InputState,
    /// False if a few more samples of the same tree could say otherwise.
    pub is_settled: bool,
}

#[derive(Default)]
pub struct Judge {
    /// Oldest first.
    window: VecDeque<Observation>,
}

impl Judge {
    /// `line` matters only once the output has paused.
    pub fn observe(&mut self, latest: Observation, line: &LastLine) -> Verdict {
        if latest.sample.writes == Writes::Impossible {
            return Verdict { input: InputState::closed(), is_settled: true };
        }
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(latest.clone());

        let (evidence, (state, is_settled)) = match latest.sample.reading {
            Reading::Unknown => (Evidence::Guess, self.guess(&latest, line)),
            _ => (Evidence::Kernel, self.conclude(&latest, line)),
        };
        let is_waiting = state == Attention::Waiting;
        let prompt = (is_waiting && !line.text.is_empty()).then(|| line.text.clone());
        let hidden = (is_waiting && latest.sample.hides_input).then_some(true);
        Verdict { input: InputState { state, evidence, prompt, hidden }, is_settled }
    }

    fn conclude(&self, latest: &Observation, line: &LastLine) -> (Attention, bool) {
        let readers = self.count(|it| matches!(it.reading, Reading::Blocked { .. }));
        let Reading::Blocked { timeout, is_exclusive, .. } = latest.sample.reading else {
            // A thread that runs may be a reader between two waits.
            return match (latest.sample.is_running, readers) {
                (false, _) => (Attention::No, true),
                (true, 0) => (Attention::No, self.window.len() == WINDOW),
                (true, _) => (Attention::Accepting, false),
            };
        };
        let workers =
            self.count(|it| matches!(it.reading, Reading::Blocked { has_other_work: true, .. }));
        let has_asked =
            line.is_prompt() && !latest.is_silent_since_write() && latest.sample.ports.is_empty();
        let is_editor = has_asked && latest.sample.reads_keys;
        if is_editor && readers == WINDOW && self.is_at_rest(latest, EDITOR_CALM) {
            return (Attention::Waiting, true);
        }
        if !latest.sample.ports.is_empty() || workers == WINDOW && !is_editor {
            return (Attention::Accepting, true);
        }
        let could_work = if is_exclusive {
            latest.could_refresh(timeout) && !line.is_prompt()
        } else {
            latest.could_event_loop_work(timeout, line)
        };
        let calm = if has_asked { BRIEF_CALM } else { CALM };
        if readers == WINDOW && workers == 0 && self.is_at_rest(latest, calm) && !could_work {
            (Attention::Waiting, true)
        } else {
            (Attention::Accepting, false)
        }
    }

    fn guess(&self, latest: &Observation, line: &LastLine) -> (Attention, bool) {
        if !self.is_at_rest(latest, CALM) {
            return (Attention::No, false);
        }
        // Any process hides for a moment as it exits, and that must not give the guess a say.
        if self.count(|it| it.reading == Reading::Unknown) < WINDOW {
            return (Attention::Unknown, false);
        }
        let is_waiting =
            line.is_prompt() && !latest.is_silent_since_write() && latest.sample.ports.is_empty();
        (if is_waiting { Attention::Waiting } else { Attention::Unknown }, true)
    }

    /// Whether nothing was printed, written or computed during a whole window.
    fn is_at_rest(&self, latest: &Observation, calm: Duration) -> bool {
        let first = &self.window[0];
        let span = latest.at.saturating_sub(first.at);
        self.window.len() == WINDOW
            && latest.calm() >= calm.max(span)
            && latest.sample.cpu_time.saturating_sub(first.sample.cpu_time) <= span / IDLE_SHARE
            // On a loaded machine a busy thread gets little time, but it is always ready to run.
            && self.count(|it| it.is_running) <= 1
    }

    fn count(&self, holds: impl Fn(&Sample) -> bool) -> usize {
        self.window.iter().filter(|it| holds(&it.sample)).count()
    }
}

impl Observation {
    /// Whether a reader with this timeout has yet to show that it wakes without drawing.
    fn could_refresh(&self, timeout: Option<Duration>) -> bool {
        timeout.is_some_and(|it| it < LONGEST_REFRESH && self.calm() < CALM + it * 3 / 2)
    }

    /// An event loop goes on reading while it awaits a timer or a reply. So it takes a prompt to
    /// outweigh a short timer, and new output to show that it is done with an answer.
    fn could_event_loop_work(&self, timeout: Option<Duration>, line: &LastLine) -> bool {
        let has_short_timer = timeout.is_some_and(|it| it < LONGEST_REFRESH);
        self.could_refresh(timeout)
            || (has_short_timer && !line.is_prompt())
            || line.has_answer
            || (self.is_silent_since_write() && (timeout.is_some() || line.is_prompt()))
    }

    pub fn is_silent_since_write(&self) -> bool {
        matches!(self.sample.writes, Writes::Ago(ago) if ago <= self.quiet)
    }

    /// Since anything was last printed or written.
    pub fn calm(&self) -> Duration {
        match self.sample.writes {
            Writes::Ago(ago) => ago.min(self.quiet),
            Writes::Impossible | Writes::None => self.quiet,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Attention::*;
    use super::*;
    use crate::process::Port;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn reader(timeout: Option<u64>, is_exclusive: bool) -> Reading {
        Reading::Blocked { timeout: timeout.map(ms), is_exclusive, has_other_work: false }
    }

    /// Judges three samples, 50 ms apart, of an idle tree that `change` has altered.
    fn judge(reading: Reading, text: &str, change: impl Fn(u64, &mut Observation)) -> InputState {
        let line = LastLine {
            text: text.trim_end_matches('\n').into(),
            is_open: !text.ends_with('\n'),
            has_answer: text.ends_with("? y\n"),
        };
        let mut judge = Judge::default();
        let verdicts = [0, 1, 2].map(|index| {
            let sample = Sample { reading, writes: Writes::None, ..Sample::default() };
            let mut observation = Observation { at: ms(index * 50), sample, quiet: ms(400) };
            change(index, &mut observation);
            judge.observe(observation, &line).input
        });
        let [first, second, last] = verdicts;
        assert!(first.state != Waiting && second.state != Waiting);
        last
    }

    #[test]
    fn a_lone_reader_waits_whatever_it_printed() {
        let input = judge(reader(None, true), "ok\n", |_, it| it.sample.hides_input = true);
        let (prompt, hidden) = (Some("ok".into()), Some(true));
        assert_eq!(
            input,
            InputState { state: Waiting, evidence: Evidence::Kernel, prompt, hidden }
        );
        assert_eq!(judge(Reading::Nobody, "Continue? ", |_, _| {}).state, No);
    }

    #[test]
    fn any_sign_of_work_makes_a_reader_accepting() {
        let signs: [fn(u64, &mut Observation); 6] = [
            |_, it| it.quiet = ms(34),
            |_, it| it.sample.writes = Writes::Ago(ms(34)),
            |index, it| it.sample.cpu_time = ms(index * 6),
            |index, it| it.sample.is_running = index != 1,
            |_, it| it.sample.ports.push(Port { port: 80, address: [0; 4].into(), pid: 2 }),
            |index, it| {
                let has_other_work = index == 0;
                it.sample.reading =
                    Reading::Blocked { timeout: None, is_exclusive: true, has_other_work };
            },
        ];
        for (index, sign) in signs.into_iter().enumerate() {
            let input = judge(reader(None, true), "> ", sign);
            assert_eq!((input.state, input.prompt), (Accepting, None), "sign {index}");
        }
    }

    #[test]
    fn only_a_prompt_shortens_the_wait_and_only_a_line_editor_may_have_timers() {
        let state = |text| judge(reader(None, true), text, |_, it| it.quiet = ms(100)).state;
        assert_eq!([state("> "), state("working\n")], [Waiting, Accepting]);
        let busy =
            Reading::Blocked { timeout: Some(ms(100)), is_exclusive: false, has_other_work: true };
        let state =
            |reads_keys| judge(busy, "In [1]: ", |_, it| it.sample.reads_keys = reads_keys).state;
        assert_eq!([state(true), state(false)], [Waiting, Accepting]);
    }

    #[test]
    fn a_short_timeout_may_be_a_refresh() {
        for (timeout, is_exclusive, text, quiet, state) in [
            (3000, true, "1 root 0.0 init", 2900, Accepting),
            (3000, true, "1 root 0.0 init", 4800, Waiting),
            (3000, true, "Name? ", 400, Waiting),
            (4000, true, "~", 400, Waiting),
            (1000, false, "> ", 400, Accepting),
            (1000, false, "> ", 1800, Waiting),
            (1000, false, "watching\n", 60_000, Accepting),
        ] {
            let input =
                judge(reader(Some(timeout), is_exclusive), text, |_, it| it.quiet = ms(quiet));
            assert_eq!(input.state, state, "{timeout} {text} {quiet}");
        }
    }

    #[test]
    fn an_event_loop_is_not_waiting_at_a_prompt_that_was_answered() {
        let state = |is_exclusive, text, ago| {
            let write = |_, it: &mut Observation| it.sample.writes = Writes::Ago(ms(ago));
            judge(reader(None, is_exclusive), text, write).state
        };
        assert_eq!(state(false, "Go? ", 350), Accepting);
        assert_eq!(state(false, "Go? y\n", 450), Accepting);
        assert_eq!(state(false, "Go? Sure? ", 450), Waiting);
        assert_eq!(state(true, "Go? y\n", 450), Waiting);
    }

    #[test]
    fn the_guess_needs_an_idle_tree_and_an_unanswered_prompt() {
        let guess = |text, change: fn(u64, &mut Observation)| {
            let input = judge(Reading::Unknown, text, change);
            assert_eq!(input.evidence, Evidence::Guess);
            input.state
        };
        assert_eq!(guess("Name? ", |_, _| {}), Waiting);
        assert_eq!(guess("Name? ", |_, it| it.sample.writes = Writes::Ago(ms(500))), Waiting);
        assert_eq!(guess("Name? ", |_, it| it.sample.writes = Writes::Ago(ms(350))), Unknown);
        let mostly_seen = |index, it: &mut Observation| {
            it.sample.reading = if index < 2 { Reading::Nobody } else { Reading::Unknown };
        };
        assert_eq!(guess("Name? ", mostly_seen), Unknown);
        assert_eq!(guess("Name? \n", |_, _| {}), Unknown);
        assert_eq!(guess("Name? ", |index, it| it.sample.cpu_time = ms(index * 50)), No);
    }

    #[test]
    fn a_task_with_no_input_never_waits() {
        for reading in [reader(None, true), Reading::Unknown] {
            let input = judge(reading, "Name? ", |_, it| it.sample.writes = Writes::Impossible);
            assert_eq!(input.state, No);
        }
    }
}
