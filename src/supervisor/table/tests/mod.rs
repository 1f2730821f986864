use super::*;
use crate::supervisor::tests::support::{add_loaded, add_own, record, reload};

#[test]
fn descendants_are_found_through_ids_that_name_no_task() {
    let mut table = Table::default();
    let [child, grandchild, _] = [("a", "tenant"), ("b", "a"), ("c", "other")]
        .map(|(task_id, parent_id)| add_own(&mut table, task_id, Some(parent_id)));
    assert_eq!(table.descendants("tenant"), [child, grandchild].into());
    assert!(table.has_live_descendant("a"));

    table.remove(grandchild);
    assert_eq!(table.descendants("tenant"), [child].into());
    assert!(!table.has_live_descendant("a") && !table.children.contains_key("a"));
}

#[test]
fn an_id_is_refused_while_it_runs_or_would_close_a_circle() {
    let mut table = Table::default();
    add_own(&mut table, "child", Some("parent"));
    assert_eq!(table.check_id("child", None).unwrap_err().code, Code::DuplicateTaskId);
    assert_eq!(table.check_id("parent", Some("child")).unwrap_err().code, Code::InvalidArgument);
    assert_eq!(table.check_id("parent", None), Ok(()));
}

#[test]
fn a_task_that_is_removed_gives_its_id_back_to_the_one_that_it_replaced() {
    let mut table = Table::default();
    let earlier = add_loaded(&mut table, record("same", None));
    let later = add_own(&mut table, "same", None);
    assert_eq!(table.key("same"), Some(later));
    table.remove(later);
    assert_eq!(table.key("same"), Some(earlier));
}

#[test]
fn edited_records_that_form_a_circle_end_every_walk() {
    let mut table = Table::default();
    let first = add_loaded(&mut table, record("a", None));
    add_loaded(&mut table, record("b", Some("a")));
    reload(&mut table, first, record("a", Some("b")));
    assert_eq!((table.lineage("a").count(), table.descendants("a").len()), (2, 2));
}
