use super::*;

fn tried(name: &str, search_path: &str, path_ext: Option<&str>) -> String {
    candidates(name, search_path, path_ext).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_folder_is_tried_with_every_extension_before_the_next() {
    let expected = r"C:\a\npm.cmd C:\a\npm.exe D:\npm.cmd D:\npm.exe";
    assert_eq!(tried("npm", r"C:\a;D:\", Some(".CMD;.EXE")), expected);
}

#[test]
fn extensions_that_need_an_association_are_skipped() {
    assert_eq!(tried("a", "C:", Some(".JS;.EXE;.PS1")), r"C:\a.exe");
    for useless in [None, Some(""), Some(".JS")] {
        assert_eq!(tried("a", "C:", useless), r"C:\a.com C:\a.exe C:\a.bat C:\a.cmd");
    }
}

#[test]
fn a_runnable_name_is_taken_as_it_is_and_any_other_last() {
    assert_eq!(tried("NPM.Cmd", "C:", Some(".EXE")), r"C:\NPM.Cmd");
    assert_eq!(tried("python3.12", "C:", Some(".EXE")), r"C:\python3.12.exe C:\python3.12");
}

#[test]
fn a_name_with_a_folder_is_not_searched_for() {
    for name in [r".\tool", "bin.d/tool", r"C:\tool", "C:tool"] {
        assert_eq!(tried(name, r"D:\", Some(".EXE")), format!("{name}.exe"));
    }
}

#[test]
fn an_empty_entry_is_not_the_cwd() {
    assert_eq!(tried("a.exe", r#";"";C:\b;"#, None), r"C:\b\a.exe");
    assert_eq!(tried("a.exe", "", None), "");
}

#[test]
fn quotes_protect_a_semicolon() {
    assert_eq!(tried("a.exe", r#""C:\b;c";D:/e/"#, None), r"C:\b;c\a.exe D:/e\a.exe");
}
