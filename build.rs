//! The binary embeds `workflows/` and `console/`, so a file added there must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=workflows");
    println!("cargo::rerun-if-changed=console");
}
