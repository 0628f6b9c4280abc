recrash_family()
