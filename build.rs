//! The binary embeds `workflows/`, so a file added there must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=workflows");
}
