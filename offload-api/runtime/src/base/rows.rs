//! Rectangles of memory that are known to be valid. Copies and fills take nothing else, so the
//! places that call [`Rows::new`] are the only ones where an address is trusted.

use std::ops::Range;

use offload_plugin_sdk::{Address, Extent, Region, Result, Space, Transfer, error};

use super::streaming;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    region: Region,
    extent: Extent,
}

/// A rectangle within another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub row: usize,
    pub column: usize,
    pub extent: Extent,
}

/// An empty buffer with room for a size that the caller of the API has chosen.
pub fn room_for(bytes: usize) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    let failure = |_| error!(OUT_OF_RESOURCES, "the host has no room to set {bytes} bytes aside");
    room.try_reserve_exact(bytes).map(|()| room).map_err(failure)
}

impl Rows {
    /// # Safety
    /// The rectangle is not empty, and stays valid in its space while it, or a window of it, is in
    /// a copy or a fill that has not finished.
    #[inline]
    pub unsafe fn new(region: Region, extent: Extent) -> Self {
        Self { region, extent }
    }

    /// Rows that lie one after the other.
    ///
    /// # Safety
    /// As for [`Rows::new`].
    #[inline]
    pub unsafe fn packed(address: Address, space: Space, extent: Extent) -> Self {
        Self { region: Region { address, pitch: extent.width, space }, extent }
    }

    pub fn region(self) -> Region {
        self.region
    }

    pub fn extent(self) -> Extent {
        self.extent
    }

    /// From the first byte to the last.
    pub fn span(self) -> Range<Address> {
        self.region.address..self.region.at(self.extent.height - 1, self.extent.width).address
    }

    /// Whether the two share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        let (few, many) =
            if self.extent.height <= other.extent.height { (self, other) } else { (other, self) };
        // The rows from the first that ends after `address`.
        let rows_after = |rows: Self, address: Address| {
            let Region { address: start, pitch, .. } = rows.region;
            let first =
                address.checked_sub(start + rows.extent.width).map_or(0, |gap| gap / pitch + 1);
            (first..rows.extent.height).map(move |row| start + row * pitch)
        };
        // With equal pitches, every row after the second lies as the second does.
        let telling = if few.region.pitch == many.region.pitch { 2 } else { usize::MAX };
        let mut rows = rows_after(few, many.region.address).take(telling);
        rows.any(|row| rows_after(many, row).next().is_some_and(|it| it < row + few.extent.width))
    }

    /// Whether it has every byte of the other. Only rows that are equal, or that lie within a
    /// rectangle without gaps, are recognised.
    pub fn covers(self, other: Self) -> bool {
        let (span, inner) = (self.span(), other.span());
        self == other
            || span.len() == self.extent.bytes()
                && span.start <= inner.start
                && inner.end <= span.end
    }

    /// The same pinned rows, as the devices of other plugins see them.
    pub fn as_pageable(self) -> Self {
        assert!(self.region.space != Space::Device);
        Self { region: Region { space: Space::Pageable, ..self.region }, ..self }
    }

    pub fn window(self, Window { row, column, extent }: Window) -> Self {
        let Extent { width, height } = self.extent;
        assert!(row + extent.height <= height && column + extent.width <= width);
        Self { region: self.region.at(row, column), extent }
    }

    /// The copy from `source` to these rows, as one row if both sides allow it.
    #[inline]
    pub fn transfer_from(self, source: Self) -> Transfer {
        assert_eq!(self.extent, source.extent);
        Transfer { destination: self.region, source: source.region, extent: self.extent }
            .simplified()
    }

    /// Both sides of that copy.
    #[inline]
    pub fn paired_with(self, source: Self) -> [Self; 2] {
        let Transfer { destination, source, extent } = self.transfer_from(source);
        [destination, source].map(|region| Self { region, extent })
    }

    /// Copies with the calling thread. The rows may overlap.
    pub fn copy_from(self, source: Self) {
        assert!(self.region.space != Space::Device && source.region.space != Space::Device);
        // SAFETY: both are valid, and the host may touch their spaces.
        unsafe { self.transfer_from(source).copy_on_host() }
    }

    /// The same for a single row that a device reads next. The two do not overlap.
    pub fn stream_from(self, source: Self) {
        let (to, from) = (self.span(), source.span());
        assert!(self.region.space != Space::Device && source.region.space != Space::Device);
        assert!([to.len(), from.len()] == [self.extent.width; 2]);
        assert!(to.end <= from.start || from.end <= to.start);
        // SAFETY: as above.
        unsafe { streaming::copy(from.start as _, to.start as _, to.len()) }
    }

    /// Lends a single row of pageable memory.
    #[inline]
    pub fn read<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        assert!(self.region.space == Space::Pageable && self.extent.height == 1);
        // SAFETY: as above.
        read(unsafe { std::slice::from_raw_parts(self.region.address as _, self.extent.width) })
    }
}

impl Window {
    /// Cuts a rectangle into pieces of at most `bytes`, which are runs of rows or parts of one row,
    /// and gives the piece with this index.
    pub fn chunk(whole: Extent, bytes: usize, index: usize) -> Option<Self> {
        let width = whole.width.min(bytes);
        let (height, per_row) = (bytes / width, whole.width.div_ceil(width));
        let (row, column) = (index / per_row * height, index % per_row * width);
        let height = height.min(whole.height.checked_sub(row).filter(|&left| left > 0)?);
        Some(Self {
            row,
            column,
            extent: Extent { width: width.min(whole.width - column), height },
        })
    }

    /// What a stretch of offsets covers of a rectangle: part of a row, whole rows, part of a row.
    pub fn covering(
        offsets: Range<usize>,
        pitch: usize,
        whole: Extent,
    ) -> impl Iterator<Item = Self> {
        let place = |offset: usize| (offset / pitch, (offset % pitch).min(whole.width));
        let ((first_row, first_column), (last_row, last_column)) =
            (place(offsets.start), place(offsets.end));
        let window = |rows: Range<usize>, columns: Range<usize>| {
            let extent = Extent { width: columns.len(), height: rows.len() };
            (extent.bytes() > 0).then_some(Self { row: rows.start, column: columns.start, extent })
        };
        let parts = if first_row == last_row {
            [window(first_row..first_row + 1, first_column..last_column), None, None]
        } else {
            [
                window(first_row..first_row + 1, first_column..whole.width),
                window(first_row + 1..last_row, 0..whole.width),
                window(last_row..last_row + 1, 0..last_column),
            ]
        };
        parts.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(Window { row, column, extent }: Window, pitch: usize) -> impl Iterator<Item = usize> {
        (0..extent.bytes())
            .map(move |cell| (row + cell / extent.width) * pitch + column + cell % extent.width)
    }

    #[test]
    fn windows_cover_exactly_the_cells_of_a_stretch() {
        let extent = Extent { width: 3, height: 4 };
        for pitch in [3, 5] {
            let length = pitch * 3 + 3;
            for (start, end) in
                (0..=length).flat_map(|end| (0..=end).map(move |start| (start, end)))
            {
                let windows = Window::covering(start..end, pitch, extent);
                let covered: Vec<_> = windows.flat_map(|window| cells(window, pitch)).collect();
                let expected: Vec<_> = (start..end).filter(|offset| offset % pitch < 3).collect();
                assert_eq!(covered, expected, "{start}..{end}, pitch {pitch}");
            }
        }
    }

    #[test]
    fn rows_overlap_exactly_if_they_share_a_cell() {
        let shapes = (1..4).flat_map(|width| (1..6).map(move |height| Extent { width, height }));
        let all: Vec<_> = shapes
            .flat_map(|extent| (extent.width..6).map(move |pitch| (extent, pitch)))
            .flat_map(|(extent, pitch)| {
                (0..12).map(move |address| {
                    let rows =
                        Rows { region: Region { address, pitch, space: Space::Device }, extent };
                    let cells = cells(Window { row: 0, column: address, extent }, pitch);
                    (rows, cells.map(|cell| 1u64 << cell).sum::<u64>())
                })
            })
            .collect();
        for ((one, cells), (other, others)) in
            all.iter().flat_map(|a| all.iter().map(move |b| (a, b)))
        {
            assert_eq!(one.overlaps(*other), cells & others != 0, "{cells:b} and {others:b}");
        }
    }

    #[test]
    fn chunks_cover_each_cell_once_and_stay_within_their_size() {
        for (width, height) in [(1, 1), (3, 10), (8, 3), (9, 2), (25, 1), (20, 3)] {
            let mut seen = vec![0; width * height];
            for chunk in (0..).map_while(|at| Window::chunk(Extent { width, height }, 8, at)) {
                assert!((1..=8).contains(&chunk.extent.bytes()));
                cells(chunk, width).for_each(|cell| seen[cell] += 1);
            }
            assert_eq!(seen, vec![1; width * height], "{width} x {height}");
        }
    }
}
