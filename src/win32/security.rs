//! Objects that only the user can reach.

use std::ffi::c_void;
use std::os::windows::io::AsRawHandle;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, own, wide};

/// Calls `create` with attributes that inherit nothing, and admit only the user. A folder hands
/// them on to what is made in it.
pub fn for_user_alone<T>(
    create: impl FnOnce(&mut SECURITY_ATTRIBUTES) -> io::Result<T>,
) -> io::Result<T> {
    let (rights, mut descriptor) =
        (wide(format!("D:P(A;OICI;FA;;;{})", own_user()?)), ptr::null_mut());
    // SAFETY: the text ends with a NUL, and the descriptor is freed after its one use.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rights.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            ptr::null_mut(),
        ))?;
        let created = create(&mut SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: descriptor,
            bInheritHandle: 0,
        });
        LocalFree(descriptor);
        created
    }
}

pub fn own_user() -> io::Result<String> {
    // SAFETY: this takes nothing, and gives a handle that needs no closing.
    user_of(unsafe { GetCurrentProcess() })
}

/// The SID of a process's user, as text.
pub fn user_of(process: HANDLE) -> io::Result<String> {
    let (mut token, mut text, mut length) = (ptr::null_mut(), ptr::null_mut(), 0);
    // Room for a `TOKEN_USER` and the longest SID.
    let mut user = [0_usize; 32];
    // SAFETY: each result outlives its call, the token is new, `user` is aligned and has the size
    // that is given, and the text ends with a NUL and is freed after it has been copied.
    unsafe {
        check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        let (token, size) = (own(token)?, size_of_val(&user) as u32);
        let into = user.as_mut_ptr().cast::<c_void>();
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, into, size, &mut length))?;
        check(ConvertSidToStringSidW((*into.cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        let units: Vec<u16> = (0..).map(|at| *text.add(at)).take_while(|&it| it != 0).collect();
        LocalFree(text.cast());
        Ok(String::from_utf16_lossy(&units))
    }
}
