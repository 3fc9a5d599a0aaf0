//! `weir crds`

pub fn run() -> anyhow::Result<()> {
    super::print(&serde_saphyr::to_string_multiple(&crate::api::crds())?)
}
