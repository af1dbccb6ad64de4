//! `include_dir!` notices a changed file, but not a new one.

fn main() {
    for folder in ["../../wit", "../../guest-sdk", "templates"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
