use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn request() -> impl Strategy<Value = Request> {
    let strings = || vec(any::<String>(), 0..4);
    let scope = || any::<Option<u64>>().prop_map(|claim| claim.map_or(Scope::Tree, Scope::Claim));
    let grace = prop_oneof![any::<Duration>(), Just(Duration::MAX)];
    let launch = (strings(), strings(), strings(), any::<(Vec<u8>, bool)>(), grace).prop_map(
        |(paths, argv, env, (cwd, terminal), grace)| {
            let programs = vec![Program { paths, argv }];
            Request::Launch(Launch { programs, env, cwd, terminal, grace })
        },
    );
    prop_oneof![
        launch,
        scope().prop_map(Request::Ask),
        (scope(), any::<i32>()).prop_map(|(scope, signal)| Request::Signal(scope, signal)),
        any::<(u64, u32)>().prop_map(|(claim, pid)| Request::Adopt(claim, pid)),
        Just(Request::Ping),
    ]
}

fn pop_all<T: DeserializeOwned>(decoder: &mut Decoder) -> Result<Vec<T>, Garbled> {
    std::iter::from_fn(|| decoder.pop().transpose()).collect()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn messages_survive_any_splitting(sent in vec(request(), 0..6), size in 1..200usize) {
        let bytes: Vec<u8> = sent.iter().flat_map(|request| encode(request).unwrap()).collect();
        let (mut decoder, mut received) = (Decoder::default(), Vec::<Request>::new());
        for chunk in bytes.chunks(size) {
            decoder.feed(chunk);
            received.extend(pop_all(&mut decoder).unwrap());
        }
        prop_assert_eq!(received, sent);
        prop_assert_eq!(decoder.pending.capacity(), 0);
    }

    #[test]
    fn a_whole_frame_of_any_bytes_is_a_message_or_garbled(
        variant in 0..14u8,
        rest in vec(prop_oneof![0..4u8, any::<u8>()], 0..24),
    ) {
        let frame = [&(rest.len() as u32 + 1).to_le_bytes()[..], &[variant], &rest].concat();
        let decoder = || Decoder { pending: frame.clone() };
        prop_assert_ne!(decoder().pop::<Request>(), Ok(None));
        prop_assert_ne!(decoder().pop::<Event>(), Ok(None));
    }
}

#[test]
fn an_absurd_length_is_refused_before_its_bytes_come() {
    assert_eq!(Decoder { pending: b"hello".to_vec() }.pop::<Event>(), Err(Garbled));
}

#[test]
fn every_version_reads_the_greeting() {
    assert_eq!(encode(&Event::Ready { version: "v".into() }).unwrap(), b"\x03\0\0\0\0\x01v");
}
