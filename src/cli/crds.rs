//! `weir crds`

pub fn run() -> anyhow::Result<()> {
    super::text::print(&serde_saphyr::to_string_multiple(&crate::api::crds())?)
}
