//! A hosted module tells its host which addresses each kernel may look up, so that a launch lists no others.

use pretty_assertions::assert_eq;
use serde_json::Value;

use crate::support::Producer;

/// Each kernel's name starts with its answer.
const SOURCE: &str = "
    typedef struct { int count; global int *data; } View;
    __attribute__((noinline)) void put(private View *view) { view->data[view->count] = 1; }
    __attribute__((noinline)) void put_copy(View view) { view.data[view.count] = 1; }
    __attribute__((noinline)) void fetch(private View *view, global View *from) { view->data = from->data; }
    __attribute__((noinline)) void put_fetched(private View *view) { view->data[0] = 1; }
    kernel void nothing(global int *a, global int *b) { (a[0] ? a : b)[a[1]] = 1; }
    kernel void arguments_in_a_struct(View view) { view.data[view.count] = 1; }
    kernel void arguments_in_a_helper(View view) { put(&view); }
    kernel void arguments_in_a_copy(View view) { put_copy(view); }
    kernel void arguments_as_an_integer(ulong address) { *(global int *)address = 1; }
    kernel void anything_loaded(global View *view) { view->data[0] = 1; }
    kernel void anything_behind_a_struct(View view) { ((global View *)view.data)->data[0] = 1; }
    kernel void anything_computed(ulong address, ulong mask) { *(global int *)(address ^ mask) = 1; }
    kernel void anything_overwritten(View view, global View *from) { fetch(&view, from); put_fetched(&view); }
    kernel void anything_copied(global View *from, int index) {
        View views[2] = {from[0], from[1]};
        views[index].data[0] = 1;
    }
    kernel void anything_in_bytes(View view, global char *from, int count) {
        for (int byte = 0; byte < count; byte++)
            ((private char *)&view)[byte] = from[byte];
        view.data[0] = 1;
    }";

#[test]
fn only_a_plain_copy_of_an_argument_narrows_the_lookups() {
    for producer in [Producer::TranslatorO0, Producer::TranslatorO2] {
        let hosted = producer.compile_text(SOURCE, &["-cl-std=CL2.0"]).rewrite(&["--as-hosted=full", "--sanitize=all"]);
        let text = String::from_utf8_lossy(hosted.bytes()).into_owned();
        let (_, table) = text.split_once("spirv-san.sites 1 1/1 ").unwrap();
        let table: Value = serde_json::from_str(table.split('\0').next().unwrap()).unwrap();
        let lookups = table["lookups"].as_object().unwrap();
        assert_eq!(lookups.len(), SOURCE.matches("kernel void").count());
        for (kernel, answer) in lookups {
            assert_eq!(answer, kernel.split('_').next().unwrap(), "{kernel} by {producer}");
        }
    }
}
