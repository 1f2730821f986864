//! The encoding that console programs write when they do not write UTF-8.

use encoding_rs::Encoding;
use windows_sys::Win32::Globalization::GetOEMCP;

/// Each command gets a new console, which starts with the OEM code page whatever the host's has.
pub fn fallback_encoding() -> Option<&'static Encoding> {
    // SAFETY: this takes nothing, and cannot fail.
    match unsafe { GetOEMCP() } {
        866 => Some(encoding_rs::IBM866),
        932 => Some(encoding_rs::SHIFT_JIS),
        936 => Some(encoding_rs::GBK),
        949 => Some(encoding_rs::EUC_KR),
        950 => Some(encoding_rs::BIG5),
        other => Encoding::for_label(format!("windows-{other}").as_bytes()),
    }
}
