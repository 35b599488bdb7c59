//! The one thing read from a slurm.conf.

use bstr::ByteSlice;

/// Where Slurm looks when SLURM_CONF is unset: the usual path, then the configless cache.
pub const USUAL_PATHS: [&str; 2] = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"];

/// `ClusterName`, if this very file sets it. Includes are not followed.
pub fn cluster_name(conf: &[u8]) -> Option<&[u8]> {
    conf.lines().rev().find_map(|line| {
        let (key, value) = line.split_str("#").next()?.split_once_str("=")?;
        let name = value.trim_ascii().split(u8::is_ascii_whitespace).next()?;
        key.trim_ascii().eq_ignore_ascii_case(b"ClusterName").then(|| name.trim_with(|c| c == '"'))
    })
}

#[cfg(test)]
mod tests {
    use super::cluster_name;

    #[test]
    fn the_name_is_found_however_it_is_spaced_cased_or_quoted() {
        for conf in [
            "ClusterName=a\n",
            "#ClusterName=b\n clustername = a # c\r\n",
            "X=1\nCLUSTERNAME=\"a\"",
        ] {
            assert_eq!(cluster_name(conf.as_bytes()), Some(&b"a"[..]), "{conf}");
        }
        assert_eq!(cluster_name(b"Include other.conf\n"), None);
    }
}
