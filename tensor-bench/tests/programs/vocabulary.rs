//! A vocabulary goes to a file as its keys.

use tensor_ops::{Result, StringTensor, Tensor, Vocabulary};
use tensor_serde::{load, save};

#[test]
fn saved_keys_give_the_same_ids() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (words, codes) = (folder.path().join("words.tsr"), folder.path().join("codes.tsr"));
    save(&words, &Vocabulary::new(["to", "", "bé"])?.keys()?)?;
    save(&codes, &Vocabulary::new([u64::MAX, 7])?.keys()?)?;
    let words = Vocabulary::new(load::<StringTensor>(&words)?)?;
    assert_eq!(words.lookup(["bé", "be", "", "to"])?, [2, -1, 1, 0]);
    let codes = Vocabulary::new(load::<Tensor<u64>>(&codes)?)?;
    assert_eq!(codes.lookup([7, 0, u64::MAX])?, [1, -1, 0]);
    Ok(())
}
