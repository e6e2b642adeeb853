"""The state behind `dercast review`: a reviewer's edits, and the ranking that they update."""
