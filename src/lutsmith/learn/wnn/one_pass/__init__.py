"""The WiSARD family, which learns by counting."""
