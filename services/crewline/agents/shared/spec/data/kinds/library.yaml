title: Library
words: library management, library system, lending library, library catalogue, library catalog, библиотечный
ambiguous: library, библиотека
entities: [author, book, member, loan]
core: [book]
instead_of_core: [album, song, movie, film, recipe, document]
