"""The kernel scan: a mixture likelihood ratio over millions of smooth regions."""
