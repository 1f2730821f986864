//! Tells output that is not text from text with a few bad bytes in it.

pub const SAMPLE_BYTES: usize = 8 << 10;

/// Text in an unknown encoding has invalid bytes and no odd controls. `find -print0` has few of
/// either. Compressed data, images and programs have many, and always some controls.
pub fn is_binary(sample: &str) -> bool {
    let (mut total, mut controls, mut invalid) = (0, 0, 0);
    for character in sample.chars() {
        total += 1;
        match character {
            '\0'..='\x06' | '\x10'..='\x1a' | '\x1c'..='\x1f' => controls += 1,
            char::REPLACEMENT_CHARACTER => invalid += 1,
            _ => {}
        }
    }
    let has_controls = controls * 50 >= total && (controls >= 3 || invalid >= 8);
    (has_controls && (controls + invalid) * 10 >= total * 3)
        || (invalid >= 64 && invalid * 20 >= total * 19)
}

pub fn notice(bytes: u64) -> String {
    format!("[binary output: {bytes} bytes]\n")
}
