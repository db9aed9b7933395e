//! Has a new migration rebuild the crate, which `embed_migrations!` alone cannot.

fn main() {
    println!("cargo:rerun-if-changed=migrations");
}
