//! Text for a terminal.

use std::io::{self, ErrorKind, Write};

use comfy_table::{Table, presets::NOTHING};

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    // It quotes other clusters, which must not reach the terminal's controls.
    let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// `none` stands in for a table without rows.
pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>, none: &str) -> String {
    let mut table = Table::new();
    let one_line = |cell: String| cell.replace(char::is_control, " ");
    table
        .load_style(NOTHING)
        .set_header(header)
        .add_rows(rows.map(|row| row.into_iter().map(one_line)));
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    format!("{}\n", if table.is_empty() { none.into() } else { table.trim_fmt() })
}
