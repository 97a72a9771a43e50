// Graphs by stream capture.
