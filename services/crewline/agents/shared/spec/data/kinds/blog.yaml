title: Blog
words: blog, weblog, blogging, blog engine, blogging engine, блог
entities: [author, category, post, comment]
core: [post]
note: the blog's pages are for editing posts; there is no public site
