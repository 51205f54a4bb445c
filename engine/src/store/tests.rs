//! What the archive needs of a store, tried on each kind that can be had here.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rowback_tests::{Azurite, Bucket, GoogleStandIn, Minio, leave_out};

use super::*;
use crate::stop::Stop;

#[test]
fn a_local_folder_conforms_and_is_private() {
    let folder = tempfile::tempdir().unwrap();
    conforms(&Store::open(folder.path().to_str().unwrap()).unwrap());
    let manifest = folder.path().join(MANIFEST);
    let modes = [manifest.clone(), folder.path().join(entry_path(1))]
        .map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}

#[test]
fn what_root_adds_to_a_folder_goes_to_its_owner() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().to_str().unwrap()).unwrap();
    store.create(&entry_path(1), "entry".into()).unwrap();
    if let Err(error) = chown(folder.path().join(MANIFEST), Some(4321), Some(4321)) {
        return leave_out("writing to another user's archive", &format!("it needs root: {error}"));
    }
    let run = ObjectId::new(ObjectKind::Run).path();
    store.put(&run, "run".into()).unwrap();
    store.create(&entry_path(2), "entry".into()).unwrap();
    let owners = [&run, "runs", &entry_path(2)].map(|path| folder.path().join(path).metadata().unwrap().uid());
    assert_eq!(owners, [4321; 3]);
}

#[test]
fn a_task_of_the_callers_runtime_can_read_a_folder_many_times() {
    let (folder, (done, is_done)) = (tempfile::tempdir().unwrap(), std::sync::mpsc::channel());
    let store = Store::open(folder.path().to_str().unwrap()).unwrap();
    store.create(&entry_path(1), "entry".into()).unwrap();
    let read = async move { done.send((0..1000).all(|_| store.get(&entry_path(1)).unwrap().is_some())) };
    std::thread::spawn(|| tokio::runtime::Builder::new_multi_thread().build().unwrap().block_on(read));
    assert_eq!(is_done.recv_timeout(std::time::Duration::from_secs(60)), Ok(true));
}

#[test]
fn minio_conforms() {
    let Some(minio) = Minio::start("the conformance of MinIO").unwrap() else { return };
    conforms(&store_in(Minio::bucket_at(minio.port())));
}

#[test]
fn azurite_conforms() {
    let Some(azurite) = Azurite::start("the conformance of Azurite").unwrap() else { return };
    conforms(&store_in(azurite.bucket()));
}

#[test]
fn a_stand_in_for_googles_store_conforms() {
    let stand_in = GoogleStandIn::start().unwrap();
    conforms(&store_in(stand_in.bucket()));
}

#[test]
fn a_url_with_credentials_or_of_another_kind_is_wrong_usage() {
    for location in ["s3://key:secret@bucket/a", "ftp://host/a", "s3://", "az://container/a?sig=secret"] {
        assert!(
            matches!(Store::open(location), Err(Error::Usage(message)) if !message.contains("secret")),
            "{location}"
        );
    }
}

fn store_in(Bucket { url, environment }: Bucket) -> Store {
    let options = environment.into_iter().chain([("allow_http", "true".into())]);
    let (objects, _) = object_store::parse_url_opts(&url.parse().unwrap(), options).unwrap();
    Store::remote(objects.into(), "a prefix/ü".into(), url).unwrap()
}

fn conforms(store: &Store) {
    assert_eq!((store.entries().unwrap(), store.checkpoints().unwrap(), objects(store)), Default::default());
    assert_eq!(store.get(&entry_path(1)).unwrap(), None);
    store.check_conditional_put().unwrap();
    one_of_racing_writers_gets_each_number(store);
    files_are_read_in_parts_and_their_faults_told_apart(store);
    a_job_leaves_only_what_it_keeps(store);
}

fn one_of_racing_writers_gets_each_number(store: &Store) {
    for number in 1..=12 {
        let path = &entry_path(number);
        let winners = std::thread::scope(|scope| {
            let race =
                |writer: u8| scope.spawn(move || store.create(path, vec![writer].into()).unwrap().then_some(writer));
            (0..6).map(race).collect_vec().into_iter().filter_map(|writer| writer.join().unwrap()).collect_vec()
        });
        assert_eq!(store.get(path).unwrap().unwrap(), winners);
        assert_eq!(store.entries().unwrap(), (1..=number).collect_vec());
    }
    store.delete(&[2, 3, 99].map(entry_path)).unwrap();
    let found = store.get_all(&[1, 2, 4].map(entry_path)).unwrap();
    assert_eq!(found.iter().map(Option::is_some).collect_vec(), [true, false, true]);
    let checkpoint = CheckpointId { number: 12, floor: 3 };
    assert!(store.create(&checkpoint.path(), "state".into()).unwrap());
    assert_eq!(store.checkpoints().unwrap(), [checkpoint]);
}

fn files_are_read_in_parts_and_their_faults_told_apart(store: &Store) {
    let (staging, bytes) =
        (Staging::new(store.clone(), Stowing::TAIL, Stop::default()), (0..=255).cycle().take(70_000).collect_vec());
    let [first, file] = [(); 2].map(|()| staging.add(ObjectKind::Run, bytes.clone(), 60_000).unwrap());
    staging.keep(&[first, file]).unwrap();
    assert_eq!((file.object, file.offset), (first.object, first.length), "a tail is one object");
    assert_eq!(store.get_ranges(&file, &[3..5, 69_000..70_000]).unwrap(), [&bytes[3..5], &bytes[69_000..]]);
    assert_eq!(store.get_footer(&file).unwrap(), bytes[60_000..]);
    for wrong in
        [FileRef { checksum: 0, ..file }, FileRef { length: 80_000, ..file }, FileRef { offset: 900_000, ..file }]
    {
        assert!(matches!(store.get_footer(&wrong), Err(Error::Unreadable(_))), "{wrong:?}");
    }
    store.delete(&[file.object.path()]).unwrap();
    assert!(matches!(store.get_footer(&file), Err(Error::Missing(_))));
}

fn a_job_leaves_only_what_it_keeps(store: &Store) {
    let staging = Staging::new(store.clone(), Stowing::ALONE, Stop::default());
    let [kept, _] = [ObjectKind::Tile, ObjectKind::RawLog].map(|kind| staging.add(kind, vec![1], 0).unwrap());
    staging.keep(&[kept]).unwrap();
    assert_eq!(objects(store).len(), 2);
    drop(staging);
    assert_eq!(objects(store), [kept.object]);
}

fn objects(store: &Store) -> Vec<ObjectId> {
    let mut objects = Vec::new();
    let note = |object: ObjectId, stored_micros: i64| {
        assert!((stored_micros - object.begun_micros()).abs() < 60_000_000);
        objects.push(object);
        Ok(())
    };
    store.visit_objects(note).unwrap();
    objects
}
