use super::tables::{candidate_codes, significant};
use super::*;
use crate::ValueError;

/// For each set, CRC-32s of what MySQL 8.4's CONVERT gives: of all (code, character) pairs, and of all
/// (character, code) pairs up to U+FFFF, in order, as big-endian 32-bit numbers.
const SERVER_CHECKSUMS: [(&str, u32, u32); 33] = [
    ("armscii8", 0xbe9dc33e, 0x1ed2712f),
    ("big5", 0xf39f95ce, 0x5a879062),
    ("cp1250", 0x3f10b9c6, 0xc5b9acaa),
    ("cp1251", 0x9f03a93b, 0x4b5413d5),
    ("cp1256", 0xcc954931, 0x561700de),
    ("cp1257", 0x70dd6dd0, 0x42732935),
    ("cp850", 0x87901421, 0xa776f80f),
    ("cp852", 0x484bcf16, 0x75c8f155),
    ("cp866", 0x0f30d23b, 0xaf5537a8),
    ("cp932", 0x3b07663a, 0xc35122ee),
    ("dec8", 0x6921cb18, 0x2cfe2164),
    ("eucjpms", 0x66f0a9a0, 0x69707d83),
    ("euckr", 0xc27dab2f, 0xc8f0120a),
    ("gb18030", 0x399c626e, 0xbda2c82e),
    ("gb2312", 0x40f445e4, 0x4c6ee074),
    ("gbk", 0x236e9798, 0x455c596c),
    ("geostd8", 0xc8d2151d, 0x3be94b4a),
    ("greek", 0x2505dee7, 0x23fc0190),
    ("hebrew", 0x6027f4a5, 0x8a704038),
    ("hp8", 0xe318d2e6, 0x61cd1ab4),
    ("keybcs2", 0xbc69a650, 0x92d9ddcb),
    ("koi8r", 0x36060c0f, 0x3f478e34),
    ("koi8u", 0x276b0f1f, 0xd6b6f8b9),
    ("latin1", 0x01166699, 0xacd59c15),
    ("latin2", 0x788f53f8, 0x40a2e718),
    ("latin5", 0x2b9ef0cb, 0xc3e57b70),
    ("latin7", 0x9734f08b, 0x0f896e94),
    ("macce", 0xcbe0216f, 0x02fb683c),
    ("macroman", 0x602e277f, 0xc267c140),
    ("sjis", 0x3a945851, 0x8e22aff9),
    ("swe7", 0xb9447e7a, 0xa320681b),
    ("tis620", 0xebc6d6a7, 0x9064b622),
    ("ujis", 0x2f3b3e13, 0xaa227bda),
];

fn checksum(pairs: impl Iterator<Item = (u32, u32)>) -> u32 {
    crc32fast::hash(&pairs.flat_map(|(from, to)| [from.to_be_bytes(), to.to_be_bytes()]).flatten().collect::<Vec<_>>())
}

#[test]
fn every_code_and_character_converts_as_in_the_server() {
    for (name, decoded, encoded) in SERVER_CHECKSUMS {
        let charset = Charset::named(name).unwrap();
        let decode = |code: u32| {
            let bytes = code.to_be_bytes();
            Some((code, charset.decode(significant(&bytes)).ok()?.parse::<char>().ok()?.into()))
        };
        let encode = |character: char| {
            let code =
                charset.encode(&character.to_string()).ok()?.iter().fold(0, |code, byte| code << 8 | u32::from(*byte));
            Some((character.into(), code))
        };
        let codes = candidate_codes().take_while(|code| u64::from(*code) >> (8 * charset.max_bytes_per_char()) == 0);
        assert_eq!(checksum(codes.filter_map(decode)), decoded, "decoding {name}");
        assert_eq!(checksum(('\0'..='\u{ffff}').filter_map(encode)), encoded, "encoding {name}");
    }
}

#[test]
fn a_character_past_the_basic_plane_converts_only_where_the_set_has_it() {
    let clefs: [(Charset, &[u8]); 4] = [
        (Charset::Utf16, b"\xd8\x34\xdd\x1e"),
        (Charset::Utf16le, b"\x34\xd8\x1e\xdd"),
        (Charset::Utf32, b"\0\x01\xd1\x1e"),
        (Charset::Gb18030, b"\x94\x32\xbe\x34"),
    ];
    for (charset, bytes) in clefs {
        assert_eq!(charset.encode("𝄞").unwrap(), bytes);
        assert_eq!(charset.decode(bytes).unwrap(), "𝄞");
    }
    for charset in [Charset::Utf8mb3, Charset::Ucs2, Charset::Latin1, Charset::Gbk, Charset::Ascii] {
        assert_eq!(charset.encode("𝄞"), Err(ValueError::Unencodable { character: '𝄞', charset }));
    }
}

#[test]
fn half_a_character_is_refused() {
    let halves: [(Charset, &[u8]); 5] = [
        (Charset::Utf16, b"\xd8\x34"),
        (Charset::Ucs2, b"\0a\0"),
        (Charset::Gbk, b"a\xca"),
        (Charset::Gb18030, b"\x94\x32\xbe"),
        (Charset::Utf8mb4, b"\xc3"),
    ];
    for (charset, bytes) in halves {
        assert!(charset.decode(bytes).is_err(), "{charset}");
        assert!(!charset.is_well_formed(bytes), "{charset}");
    }
}

#[test]
fn ids_of_both_families_give_their_names() {
    let names = [
        (33, "utf8mb3_general_ci"),
        (63, "binary"),
        (255, "utf8mb4_0900_ai_ci"),
        (610, "utf8mb4_thai_520_w2"),
        (1070, "utf8mb4_nopad_bin"),
        (1238, "utf8mb3_unicode_520_nopad_ci"),
        (2304, "utf8mb4_uca1400_ai_ci"),
        (2501, "utf8mb4_uca1400_croatian_nopad_ai_cs"),
    ];
    for (id, name) in names {
        assert_eq!(Collation::from_id(id).unwrap().name(), name);
    }
    assert_eq!([0, 17, 2472, u16::MAX].map(Collation::from_id), [const { None }; 4]);
}

#[test]
fn a_collation_name_is_normalized_and_must_start_with_a_character_set() {
    let collation = Collation::named("UTF8_Bin").unwrap();
    assert_eq!((collation.name(), collation.charset()), ("utf8mb3_bin", Charset::Utf8mb3));
    assert_eq!(["utf8mb4", "uca1400_ai_ci", "latin1_x; DROP"].map(Collation::named), [const { None }; 3]);
}
