
#[cfg(unix)]
#[test]
fn follows_symlinked_directory() {
    let root = TempDir::new("glob-symlink").unwrap();
    fs::create_dir(root.path().join("real")).unwrap();
    fs::File::create(root.path().join("real/a.txt")).unwrap();
    std::os::unix::fs::symlink(root.path().join("real"), root.path().join("link")).unwrap();

    let pattern = format!("{}/*/*.txt", root.path().display());
    let found: Vec<PathBuf> = glob(&pattern).unwrap().map(|r| r.unwrap()).collect();
    assert_eq!(
        found,
        vec![root.path().join("link/a.txt"), root.path().join("real/a.txt")]
    );
}
