"""The papers' subspace methods: learning an `Ensemble` of subspaces, and counting its votes."""
